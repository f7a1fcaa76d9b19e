- from:
    uri: timer:once?delay=0&repeatCount=1
    steps:
      - setBody: {constant: "7"}
      - choice:
          when:
            - simple: "${body} > 10"
              steps:
                - log: "= large"
            - simple: "${body} > 5"
              steps:
                - log: "= middle ${body}"
          otherwise:
            steps:
              - log: "= small"
      - log: END
