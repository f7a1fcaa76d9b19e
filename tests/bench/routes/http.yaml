# /hello replies with one expression. /pooled does the same through another route, which moves it off the I/O thread.
- from:
    uri: "platform-http:/hello"
    steps:
      - setBody: {simple: "Hello ${header.name}"}
- from:
    uri: "platform-http:/pooled"
    steps:
      - to: "direct:greet"
- from:
    uri: "direct:greet"
    steps:
      - setBody: {simple: "Hello ${header.name}"}
