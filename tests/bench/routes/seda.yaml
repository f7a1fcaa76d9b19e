# Each message passes through two queues. The round ends when the last message has been routed.
- from:
    uri: "file:go?initialDelay=0&delay=20&delete=true&synchronous=true"
    steps:
      - setBody: {constant: record}
      - log: BEGIN
      - loop:
          constant: "{{count}}"
          copy: true
          steps:
            - setBody: {simple: "record ${exchangeProperty.CamelLoopIndex}"}
            - to: "seda:sort?blockWhenFull=true"
- from:
    uri: "seda:sort"
    steps:
      - to: "seda:load?blockWhenFull=true"
- from:
    uri: "seda:load"
    steps:
      - filter:
          simple: "${body} == 'record {{last}}'"
          steps:
            - log: LAST
            - log: END
