# The image that you built from docker/Dockerfile. Required.
image: ""
imagePullSecrets: []
# The address that users open, such as https://trainshed.example.com. Required.
publicUrl: ""
# Notebooks, TensorBoard and jobs' ports open under subdomains of this, such as trainshed-ports.example. Point
# *.DOMAIN at the ingress, and name a certificate for it in ingress.portsTlsSecret. Empty: they do not open.
portsDomain: ""
# Further settings, from docs/configuration.md.
env: {}
# A Secret of your own in place of the generated one. docs/deployment.md lists its keys.
existingSecret: ""
# Empty: the pods get no token. Name an account to offer "the service account that Trainshed runs as" to pools.
serviceAccountName: ""
# A Secret whose files become the pools' "kubeconfig file on the server".
kubeconfigsSecret: ""
# Private certificate authorities to trust for single sign-on, notifications, buckets and git: a ConfigMap, and its
# key that holds them as PEM. The pods read it when they start.
ca:
  configMap: ""
  key: ca.crt
# The proxies whose X-Forwarded-For is believed, as addresses or ranges with commas between them. Whoever has such
# an address can evade the sign-in throttle, so list no range that holds jobs or users. Empty: none is believed.
trustedProxies: ""
nodeSelector: {}
tolerations: []

web:
  replicas: 2
  resources: {requests: {cpu: 250m, memory: 256Mi}}
worker:
  replicas: 2
  resources: {requests: {cpu: 250m, memory: 256Mi}}
watcher:
  replicas: 2 # They share the work.
  resources: {requests: {cpu: 250m, memory: 512Mi}}

# Logs and uploaded code. Every pod mounts it.
data:
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteMany
  size: 100Gi

ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  portsTlsSecret: "" # For *.portsDomain. Empty: tlsSecret covers that too.
  # The largest request that ingress-nginx lets through. The console takes uploads of 256 MiB in a form of 260.
  # For another controller, set its own limit in annotations.
  maxBodySize: 260m
  annotations: {}

# To use a server of your own, turn it off and put DATABASE_URL in existingSecret.
postgres:
  enabled: true
  image: postgres:17-bookworm
  runAsUser: 999
  existingClaim: ""
  storageClass: ""
  size: 20Gi
  resources: {requests: {cpu: 250m, memory: 512Mi}}

# To use a server of your own, turn it off and put REDIS_URL in existingSecret.
redis:
  enabled: true
  image: redis:8-bookworm
  resources: {requests: {cpu: 50m, memory: 64Mi}}
