# Every replica runs both routes. Any replica accepts an order; the one that is assigned its partition prices it.
- route:
    id: accept
    from:
      uri: platform-http:/orders?httpMethodRestrict=POST
      steps:
        - removeHeaders: {pattern: "*"}
        # The key sends all of a customer's orders to one partition, which preserves their sequence.
        - setHeader: {name: CamelKafkaKey, jsonpath: $.customer}
        # The HTTP response is sent only after the brokers have acknowledged the record.
        - to: kafka:orders
        - setHeader: {name: CamelHttpResponseCode, constant: 202}
        - setBody: {constant: accepted}

- route:
    id: price
    from:
      uri: kafka:orders?groupId=pricing&autoOffsetReset=earliest&consumersCount={{pricing.consumers}}
      steps:
        # An invalid order goes to a dead letter topic. An unhandled exception would block its partition.
        - doTry:
            steps:
              - setHeader: {name: quantity, jsonpath: $.quantity}
              - validate: {simple: "${header.quantity} regex '[1-9][0-9]*'"}
              # Simulates the slow work that is the reason to scale out.
              - delay: {constant: "{{pricing.work}}"}
              - setHeader: {name: tariff, constant: standard}
              - removeHeader: {name: quantity}
            doCatch:
              - exception: [java.lang.Exception]
                steps:
                  - setHeader: {name: CamelKafkaOverrideTopic, constant: orders-refused}
        # The send is asynchronous: the next order starts at once, but this offset is committed only after it succeeds.
        - to: kafka:orders-priced
