# Each message goes to three parallel branches on the default profile.
- from:
    uri: "file:go?initialDelay=0&delay=20&delete=true&synchronous=true"
    steps:
      - setBody: {constant: record}
      - log: BEGIN
      - loop:
          constant: "{{count}}"
          steps:
            - multicast:
                parallelProcessing: true
                steps:
                  - to: "direct:carrier"
                  - to: "direct:carrier"
                  - to: "direct:carrier"
      - filter:
          simple: "${body} == 'offer {{last}}'"
          steps:
            - log: LAST
      - log: END
- from:
    uri: "direct:carrier"
    steps:
      - setBody: {simple: "offer ${exchangeProperty.CamelLoopIndex}"}
