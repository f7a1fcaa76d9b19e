# Camel's producers are very slow without a connection pool.
- beans:
    - name: factory
      type: org.messaginghub.pooled.jms.JmsPoolConnectionFactory
      properties:
        connectionFactory: "#bean:plain"
    - name: plain
      type: org.apache.qpid.jms.JmsConnectionFactory
      properties:
        remoteURI: "{{url}}"
- from:
    uri: "amqp:queue:{{queue}}-read?concurrentConsumers={{consumers}}&connectionFactory=#factory"
    steps:
      - to: "direct:mark"
- from:
    uri: "amqp:queue:{{queue}}-copy?concurrentConsumers={{consumers}}&connectionFactory=#factory"
    steps:
      - to: "amqp:queue:{{queue}}-copies?connectionFactory=#factory"
      - to: "direct:mark"
- from:
    uri: "direct:mark"
    steps:
      - filter:
          simple: "${body} startsWith 'LAST'"
          steps:
            - log: LAST
