- from:
    uri: timer:once?delay=0&repeatCount=1
    steps:
      - setBody: {constant: "<order id=\"7\"><item price=\"2.5\">pen</item><item price=\"4\">ink &amp; nib</item><note/></order>"}
      - setHeader:
          name: found
          xpath: /order/@id
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: /order/item[1]/text()
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: /order/item[2]
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: /order/item
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: /order/item/text()
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: /order/none
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: /order/item, resultType: String}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: "count(//item)", resultType: String}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: "sum(//@price)", resultType: String}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: "/order/@id = 7", resultType: java.lang.Boolean}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: /order/none, resultType: String}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: /order/@id, resultQName: STRING}
      - log: "= [${header.found}]"
      - setHeader:
          name: found
          xpath: {expression: "/order/item[2]/text()"}
      - log: "= [${header.found}]"
      - log: "= ${xpath(/order/@id)} ${xpath(/order/item[2])}"
      - setHeader: {name: expected, constant: pen}
      - choice:
          when:
            - xpath: "/order/@id = 7"
              steps: [log: "= equal holds"]
          otherwise:
            steps: [log: "= equal fails"]
      - choice:
          when:
            - xpath: /order/note
              steps: [log: "= present holds"]
          otherwise:
            steps: [log: "= present fails"]
      - choice:
          when:
            - xpath: /order/none
              steps: [log: "= absent holds"]
          otherwise:
            steps: [log: "= absent fails"]
      - choice:
          when:
            - xpath: "count(//item) > 2"
              steps: [log: "= count holds"]
          otherwise:
            steps: [log: "= count fails"]
      - choice:
          when:
            - xpath: "//item = $expected"
              steps: [log: "= variable holds"]
          otherwise:
            steps: [log: "= variable fails"]
      - choice:
          when:
            - xpath: "//item = in:header('expected')"
              steps: [log: "= header holds"]
          otherwise:
            steps: [log: "= header fails"]
      - setBody: {constant: {expression: "<order id=\"7\"><item price=\"2.5\">pen</item><item price=\"4\">ink &amp; nib</item><note/></order>", trim: false}}
      - split:
          xpath: //item
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "<order id=\"7\"><item price=\"2.5\">pen</item><item price=\"4\">ink &amp; nib</item><note/></order>", trim: false}}
      - split:
          xpath: //item/text()
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "<order id=\"7\"><item price=\"2.5\">pen</item><item price=\"4\">ink &amp; nib</item><note/></order>", trim: false}}
      - split:
          xpath: //none
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "<a xmlns=\"urn:a\" xmlns:b=\"urn:b\"><b:x>1</b:x><x>2</x></a>", trim: false}}
      - split:
          xpath: {expression: "/p:a/p:x", namespace: [{key: p, value: "urn:a"}]}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - log: END
