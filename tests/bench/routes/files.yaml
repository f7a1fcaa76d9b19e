# Copies each file to out/, and moves it to go/.camel/. The round ends when go/ has no files left.
- from:
    uri: "file:go?initialDelay=0&delay=20&autoCreate=false"
    steps:
      - filter:
          simple: "${exchangeProperty.CamelBatchIndex} == 0"
          steps:
            - log: BEGIN
      - to: "file:out"
      - filter:
          simple: "${exchangeProperty.CamelBatchComplete} == true"
          steps:
            - log: LAST
            - log: END
