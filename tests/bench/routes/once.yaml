# Routes one message, and then the process exits.
- from:
    uri: "timer:once?delay=0&repeatCount=1"
    steps:
      - log: LAST
