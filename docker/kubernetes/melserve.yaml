apiVersion: apps/v1
kind: Deployment
metadata:
  name: melserve
spec:
  selector:
    matchLabels: {app: melserve}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: melserve}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300  # room for the longest accepted request
      containers:
        - name: melserve
          image: melserve:0.2.0  # your registry's
          ports: [{name: http, containerPort: 8000}]
          envFrom:
            - secretRef: {name: melserve, optional: true}  # MELSERVE_API_KEY
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi}
          startupProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          lifecycle:
            # Traffic keeps coming until every proxy has learned that the pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: scratch, mountPath: /tmp}]
      volumes: [{name: scratch, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata:
  name: melserve
spec:
  selector: {app: melserve}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: melserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: melserve}
---
# Needs prometheus-adapter, or its like, to offer the gauge as a pod metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: melserve
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: melserve}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Pods
      pods:
        metric: {name: melserve_queued_requests}
        target: {type: AverageValue, averageValue: "4"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 300}
