replicaCount: 1
image:
  repository: nginx
  tag: ""
logLevel: debug
databasePassword: change-me-please
