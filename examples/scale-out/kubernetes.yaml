# README.md explains each setting.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: drover
          image: drover
          command: [drover, run, /etc/orders, --log-format, json]
          env:
            - {name: CAMEL_COMPONENT_KAFKA_BROKERS, value: "kafka:9092"}
            - {name: CAMEL_SERVER_HOST, value: 0.0.0.0}
            - {name: DROVER_MANAGEMENT_METRICS_HOST, value: 0.0.0.0}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /health/ready, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /health/live, port: metrics}
            periodSeconds: 10
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: routes, mountPath: /etc/orders}
      volumes:
        - name: routes
          configMap: {name: orders}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orders
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: orders}
