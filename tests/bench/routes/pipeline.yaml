# Each message passes through two direct routes, three expressions and a choice.
- from:
    uri: "file:go?initialDelay=0&delay=20&delete=true&synchronous=true"
    steps:
      - setBody: {constant: record}
      - log: BEGIN
      - loop:
          constant: "{{count}}"
          copy: true
          steps:
            - to: "direct:weigh"
      - log: END
- from:
    uri: "direct:weigh"
    steps:
      - setHeader: {name: grams, simple: "${exchangeProperty.CamelLoopIndex}"}
      - setBody: {simple: "record ${header.grams}"}
      - choice:
          when:
            - simple: "${header.grams} >= {{half}}"
              steps:
                - setHeader: {name: rate, constant: heavy}
          otherwise:
            steps:
              - setHeader: {name: rate, constant: light}
      - to: "direct:label"
- from:
    uri: "direct:label"
    steps:
      - filter:
          simple: "${body} == 'record {{last}}'"
          steps:
            - log: "LAST ${header.rate}"
