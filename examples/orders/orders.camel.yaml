- route:
    id: samples
    description: Copies the sample orders to the inbox directory
    autoStartup: "{{orders.samples}}"
    from:
      uri: "file:{{drover.folder:examples/orders}}/samples?noop=true&initialDelay=0"
      steps:
        - to: "file:{{orders.folder}}/inbox"

- route:
    id: inbox
    description: An order is moved out of the inbox directory only when all its output files are on disk
    from:
      uri: "file:{{orders.folder}}/inbox?initialDelay=100&delay=100"
      steps:
        - log: "Took ${file:name}"
        - to: "seda:orders"

- route:
    id: orders
    from:
      uri: "seda:orders"
      steps:
        - threads:
            threadName: pricing
            poolSize: 4
            maxPoolSize: 4
            rejectedPolicy: Block
        - delay:
            description: Simulates slow work that blocks its thread
            constant: "{{orders.work-time}}"
            asyncDelayed: false
        - choice:
            when:
              - simple: "${body} contains 'priority: express'"
                steps:
                  - setHeader: {name: carrier, constant: courier}
            otherwise:
              steps:
                - setHeader: {name: carrier, constant: freight}
        - log: "Priced ${file:name}, to go by ${header.carrier}"
        - multicast:
            parallelProcessing: true
            executorService: delivery
            steps:
              - to: "file:{{orders.folder}}/outbox/shipping"
              - to: "direct:invoice"
        - log: "Delivered ${file:name}"

- route:
    id: invoice
    from:
      uri: "direct:invoice"
      steps:
        - setBody:
            simple: "Invoice for ${file:name.noext}, by ${header.carrier}\n${body}"
        - to: "file:{{orders.folder}}/outbox/invoices"
