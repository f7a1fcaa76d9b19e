# A message that is still in flight when SIGTERM arrives.
- from:
    uri: "timer:once?delay=0&repeatCount=1"
    steps:
      - to: "seda:slow"
- from:
    uri: "seda:slow"
    steps:
      - log: BEGIN
      - delay: {constant: 200, asyncDelayed: false}
      - log: LAST
