# The API and workers, on a Postgres database and a bucket that you bring.
# docs/operations.md has the steps, with the Secret and the first key.
apiVersion: v1
kind: Service
metadata:
  name: dagfit
spec:
  selector: {app.kubernetes.io/name: dagfit, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dagfit-api
spec:
  replicas: 2
  # Two releases must not use one database at once.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: dagfit, app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dagfit, app.kubernetes.io/component: api}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: registry.example.org/dagfit
          args: [dagfit, serve, --no-worker]
          envFrom:
            - secretRef: {name: dagfit}
          ports:
            - {name: http, containerPort: 8000}
          # dagfit sizes its threads, slots and shares of memory by these limits.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # Not /readyz: a restart does not help while the database is away.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # The Service takes a moment to stop sending requests here.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      # Uploads under way, large answers, and copies of the bucket's datasets.
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dagfit-worker
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: dagfit, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dagfit, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.org/dagfit
          args: [dagfit, worker]
          envFrom:
            - secretRef: {name: dagfit}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "4", memory: 4Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
