{{- $assent := .Subcharts.assent }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  {{- include "assent.replicas" (list $assent .Values.replicas) | nindent 2 }}
  selector:
    matchLabels: { app: {{ quote .Release.Name }} }
  template:
    metadata:
      labels:
        app: {{ quote .Release.Name }}
        {{- include "assent.podLabels" $assent | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 65532 # Any group will do. Without one, assent cannot write a SQLite ledger's volume.
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        {{- include "assent.sidecar" $assent | nindent 8 }}
      containers:
        - name: agent
          image: {{ quote .Values.image }}
          env:
            {{- include "assent.agentEnv" $assent | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        {{- include "assent.volumes" $assent | nindent 8 }}
