# camel: 4.17.0
- from:
    uri: timer:once?delay=0&repeatCount=1
    steps:
      - setBody: {constant: "{\"shop\":{\"name\":\"Corner\",\"open\":true,\"owner\":null,\"books\":[{\"title\":\"A\",\"price\":8.5,\"tags\":[\"x\",\"y\"]},{\"title\":\"B\",\"price\":12,\"isbn\":\"1\"},{\"title\":\"C\",\"price\":30}]},\"a b\":1}"}
      - setHeader:
          name: found
          jsonpath: "$.shop.name"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "shop.name"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.open"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.owner"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$['a b']"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[0].price"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[-1].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[*].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$..price"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[0,2].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[1:].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[:2].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[0].tags"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books.length()"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.price < 10)].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.isbn)].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(!@.isbn)].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.title == 'B' || @.price >= 30)].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.price > 1 && @.title != 'B')].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.title =~ /[ab]/i)].title"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.title in ['A','C'])].price"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: "$.shop.books[?(@.price > 99)]"
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: {expression: "$.shop.none", suppressExceptions: true}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: {expression: "$.shop.books[1].price", resultType: String}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: {expression: "$.shop.books[?(@.isbn)].title", unpackArray: true}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          jsonpath: {expression: "$.shop.books[?(@.isbn)].title", resultType: String}
      - log: "= [${header.found}]"
      - setHeader: {name: other, constant: '{"a": 5}'}
      - log: "= ${jsonpath($.shop.name)} ${jsonpath(header:other,$.a)}"
      - choice:
          when:
            - jsonpath: "$.shop.books[?(@.price > 20)]"
              steps: [log: "= some holds"]
          otherwise:
            steps: [log: "= some fails"]
      - choice:
          when:
            - jsonpath: "$.shop.books[?(@.price > 99)]"
              steps: [log: "= none holds"]
          otherwise:
            steps: [log: "= none fails"]
      - choice:
          when:
            - jsonpath: "$.shop.open"
              steps: [log: "= true holds"]
          otherwise:
            steps: [log: "= true fails"]
      - choice:
          when:
            - jsonpath: "$.shop.owner"
              steps: [log: "= null holds"]
          otherwise:
            steps: [log: "= null fails"]
      - choice:
          when:
            - jsonpath: "$.shop[?(@.name == 'Corner')]"
              steps: [log: "= object holds"]
          otherwise:
            steps: [log: "= object fails"]
      - choice:
          when:
            - jsonpath: "$[?(@.shop.name == 'Other')]"
              steps: [log: "= root holds"]
          otherwise:
            steps: [log: "= root fails"]
      - choice:
          when:
            - jsonpath: "shop.books.price > 20"
              steps: [log: "= easy holds"]
          otherwise:
            steps: [log: "= easy fails"]
      - setBody: {constant: {expression: "{\"shop\":{\"name\":\"Corner\",\"open\":true,\"owner\":null,\"books\":[{\"title\":\"A\",\"price\":8.5,\"tags\":[\"x\",\"y\"]},{\"title\":\"B\",\"price\":12,\"isbn\":\"1\"},{\"title\":\"C\",\"price\":30}]},\"a b\":1}", trim: false}}
      - split:
          jsonpath: $.shop.books[*].title
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "{\"shop\":{\"name\":\"Corner\",\"open\":true,\"owner\":null,\"books\":[{\"title\":\"A\",\"price\":8.5,\"tags\":[\"x\",\"y\"]},{\"title\":\"B\",\"price\":12,\"isbn\":\"1\"},{\"title\":\"C\",\"price\":30}]},\"a b\":1}", trim: false}}
      - split:
          jsonpath: {expression: "$.shop.books[*]", writeAsString: true}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "{\"shop\":{\"name\":\"Corner\",\"open\":true,\"owner\":null,\"books\":[{\"title\":\"A\",\"price\":8.5,\"tags\":[\"x\",\"y\"]},{\"title\":\"B\",\"price\":12,\"isbn\":\"1\"},{\"title\":\"C\",\"price\":30}]},\"a b\":1}", trim: false}}
      - split:
          jsonpath: $.shop.books[0].tags
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - log: END
