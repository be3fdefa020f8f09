apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
  labels:
    {{- include "store.labels" . | nindent 4 }}
data:
  store.yaml: |
    # Read at start-up.
    log:
      level: {{ .Values.logLevel }}
    workers: 4
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-database
  labels:
    {{- include "store.labels" . | nindent 4 }}
data:
  password: {{ .Values.databasePassword | b64enc }}
