# The body of a request to /round is a count. The route makes that many sequential calls.
- from:
    uri: "platform-http:/round"
    steps:
      - setProperty: {name: calls, simple: "${bodyAs(String)}"}
      - loop:
          simple: "${exchangeProperty.calls}"
          steps:
            - removeHeaders: "*"
            - to: "http://127.0.0.1:{{upstream}}/hello?name=x"
            - validate: {simple: "${body} == 'Hello x'"}
      - setBody: {constant: done}
