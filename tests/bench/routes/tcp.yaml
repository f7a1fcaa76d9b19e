# echo-load resets its connections when it is done, which Camel would log.
- from:
    uri: "netty:tcp://127.0.0.1:{{echo}}?textline=true&serverExceptionCaughtLogLevel=OFF"
    steps:
      - setHeader: {name: line, simple: "${body}"}
      - setBody: {simple: "${header.line}"}
- from:
    uri: "netty:tcp://127.0.0.1:{{relay}}?textline=true&serverExceptionCaughtLogLevel=OFF"
    steps:
      - to: "netty:tcp://127.0.0.1:{{echo}}?textline=true"
