- onException:
    exception: [java.lang.IllegalStateException]
    handled: {constant: "true"}
    useOriginalMessage: true
    steps: [{log: "= handled ${body}"}]
- from:
    uri: "timer:once?time=2020-01-01 00:00:00&repeatCount=1&synchronous=true"
    steps:
      - split:
          group: 2
          constant: "a,b,c"
          steps: [{log: "= group ${exchangeProperty.CamelSplitIndex} of ${exchangeProperty.CamelSplitSize}: ${body}"}]
      - filter: {statusPropertyName: passed, simple: "${routeId} == 2", steps: [{log: "= never"}]}
      - log: "= status ${exchangeProperty.passed}"
      - choice:
          precondition: true
          when: [{simple: "${random(1,2)} == 2", steps: [{log: "= never"}]}, {simple: "${random(2,3)} == 2", steps: [{log: "= chosen at load"}]}]
      - setHeader: {name: a.b, constant: whole}
      - setHeader: {name: word, constant: Text}
      - log: "= ${header.a.b} [${header.none.b}] ${header.word.trim} ${header.word.length} ${header.word.empty}"
      - doTry:
          steps: [{log: "= ${header.word.nonsense}"}]
          doCatch: [{exception: [java.lang.Exception], steps: [{log: "= no such method"}]}]
      - log: "= ${exchange.pattern}"
      - setBody: {constant: "<a><b>1</b></a>"}
      - convertBodyTo: org.w3c.dom.Document
      - filter: {xpath: "/a/b = 1", steps: [{log: "= a document"}]}
      - setBody: {constant: "x,y"}
      - multicast: {steps: [{to: "direct:share"}, {to: "direct:apart"}, {log: END}]}
- from:
    uri: "direct:share"
    steps:
      - split: {shareUnitOfWork: true, simple: "${body}", steps: [{to: "direct:part"}]}
      - log: "= after shared ${body}"
- from:
    uri: "direct:apart"
    steps:
      - split: {simple: "${body}", steps: [{to: "direct:part"}]}
      - log: "= after apart ${body}"
- from:
    uri: "direct:part"
    steps:
      - filter: {simple: "${body} == 'x'", steps: [{throwException: {exceptionType: java.lang.IllegalStateException, message: bad}}]}
      - log: "= part ${body}"
