"""The PodSecurity admission plugin, after k8s.io/pod-security-admission."""
