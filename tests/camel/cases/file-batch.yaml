# files: listed
- from:
    uri: "file:{{work}}/in?initialDelay=0&recursive=true&includeExt=txt&sortBy=reverse:file:length&move=.done/${file:name.noext}.bak"
    steps:
      - log: "= ${exchangeProperty.CamelBatchIndex}/${exchangeProperty.CamelBatchSize} ${file:name} ${file:onlyname.noext} ${file:length}"
      - to: "file:{{work}}/out?flatten=true&doneFileName=${file:name}.ok"
      - to: "file:{{work}}/out?fileName=all&fileExist=Append&appendChars=;"
      - aggregate:
          correlationExpression: {constant: batch}
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.StringAggregationStrategy"
          completionFromBatchConsumer: true
          steps:
            - log: "= batch ${body}"
            - log: END
