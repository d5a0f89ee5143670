# kind applies this file. Tests bring their own volumes, so nothing provisions.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
provisioner: kubernetes.io/no-provisioner
