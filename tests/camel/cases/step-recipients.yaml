- from:
    uri: "timer:once?delay=0&repeatCount=1&synchronous=true"
    steps:
      - setBody: {constant: "m"}
      - setHeader: {name: name, constant: a}
      - setHeader: {name: list, constant: "direct:a, direct:b"}
      - toD: "direct:${header.name}"
      - toD: {uri: "direct:${header.name}", parameters: {timeout: "100"}}
      - log: "= toD ${body}"
      - routingSlip: {header: list}
      - log: "= slip ${body}"
      - setBody: {constant: "m"}
      - recipientList: {header: list}
      - log: "= list ${body}"
      - recipientList:
          simple: "direct:b;nothing:x;direct:${header.name}"
          delimiter: ";"
          ignoreInvalidEndpoints: true
          parallelProcessing: true
          aggregationStrategy: "#class:org.apache.camel.processor.aggregate.GroupedBodyAggregationStrategy"
      - log: "= grouped ${body[0]} ${body[1]}"
      - recipientList: {header: missing}
      - setBody: {constant: "m"}
      - enrich: {expression: {constant: "seda:answer"}}
      - log: "= enriched ${body}"
      - enrich: {expression: {constant: "direct:a"}, aggregationStrategy: "#class:org.apache.camel.processor.aggregate.UseOriginalAggregationStrategy"}
      - log: "= original ${body}"
      - to: "seda:box"
      - setBody: {constant: "other"}
      - pollEnrich: {expression: {constant: "seda:box"}, timeout: "2000"}
      - log: "= polled ${body}"
      - pollEnrich: {expression: {constant: "seda:box"}, timeout: "20"}
      - log: "= polled nothing [${body}]"
      - setHeader: {name: file, constant: "note.txt"}
      - pollEnrich: {expression: {simple: "file:{{work}}?noop=true&fileName=${header.file}"}, timeout: "5000"}
      - log: "= read ${body} ${header.CamelFileName} [${header.file}]"
      - wireTap: {uri: "direct:tap"}
      - setBody: {constant: "changed"}
      - poll: {uri: "seda:tapped"}
      - log: "= ${body}"
      - log: END
- from: {uri: "direct:a", steps: [{transform: {simple: "${body}a"}}]}
- from: {uri: "direct:b", steps: [{transform: {simple: "${body}b"}}]}
- from: {uri: "seda:answer", steps: [{transform: {simple: "answer to ${body}"}}]}
- from: {uri: "direct:tap", steps: [{transform: {simple: "tapped ${body}"}}, {to: "seda:tapped"}]}
