- from:
    uri: timer:once?delay=0&repeatCount=1
    steps:
      - setBody: {constant: {expression: "a,b,,c,", trim: false}}
      - split:
          tokenize: ","
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: ",a, b ,c,,", trim: false}}
      - split:
          tokenize: ","
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "", trim: false}}
      - split:
          tokenize: ","
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a\nb\r\n\nc\n", trim: false}}
      - split:
          tokenize: {token: "\\n"}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a\nb\n", trim: false}}
      - split:
          tokenize: {token: "\n"}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "1;2;3;4;5", trim: false}}
      - split:
          tokenize: {token: ";", group: 2}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "h\n1\n2\n3", trim: false}}
      - split:
          tokenize: {token: "\n", group: 2, skipFirst: true}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "h;1;2", trim: false}}
      - split:
          tokenize: {token: ";", skipFirst: true}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "1;2;3", trim: false}}
      - split:
          tokenize: {token: ";", group: 2, groupDelimiter: "+"}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a1b22c", trim: false}}
      - split:
          tokenize: {token: "[0-9]+", regex: true}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a|b.c", trim: false}}
      - split:
          tokenize: "\\|"
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a b  c", trim: false}}
      - split:
          tokenize: {token: " "}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a1b", trim: false}}
      - split:
          tokenize: {token: "[0-9]"}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "x[a]y[b]z[c", trim: false}}
      - split:
          tokenize: {token: "[", endToken: "]"}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "x[a]y[b]", trim: false}}
      - split:
          tokenize: {token: "[", endToken: "]", includeTokens: true}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "<o xmlns=\"u\"><i n=\"1\">a</i> <item/><i/><i>b<j/></i></o>", trim: false}}
      - split:
          tokenize: {token: i, xml: true}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "<o xmlns=\"u\" xmlns:p=\"v\"><i n=\"1\">a</i><p:i>b</p:i></o>", trim: false}}
      - split:
          tokenize: {token: i, xml: true, inheritNamespaceTagName: o}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a, b,,c,", trim: false}}
      - split:
          simple: "${body}"
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "a\nb", trim: false}}
      - split:
          simple: "${body}"
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: "", trim: false}}
      - split:
          simple: "${body}"
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setBody: {constant: {expression: ",a", trim: false}}
      - split:
          simple: "${body}"
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - setHeader: {name: list, constant: "p;q"}
      - setBody: {constant: {expression: "z", trim: false}}
      - split:
          tokenize: {token: ";", source: "header:list"}
          steps:
            - log: "= [${body}]"
      - log: "= --"
      - log: END
