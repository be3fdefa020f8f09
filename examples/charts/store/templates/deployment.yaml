apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "store.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "store.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "store.selectorLabels" . | nindent 8 }}
    spec:
      containers:
        - name: store
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ .Release.Name }}-database
                  key: password
          volumeMounts:
            - name: settings
              mountPath: /etc/store
      volumes:
        - name: settings
          configMap:
            name: {{ .Release.Name }}-settings
