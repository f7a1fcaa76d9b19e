# Splits a file into lines, and routes them in parallel on the default profile.
- from:
    uri: "file:go?initialDelay=0&delay=20&delete=true&synchronous=true"
    steps:
      - log: BEGIN
      - split:
          tokenize: "\n"
          streaming: true
          parallelProcessing: true
          steps:
            - filter:
                simple: "${body} == 'record {{last}}'"
                steps:
                  - log: LAST
      - log: END
