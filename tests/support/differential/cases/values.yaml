# Values to try, right and wrong alike. `fields` goes by a pattern that the field's name matches.
# A list's items and a map's values go by the name of the list or map. A URL's host is always loopback.
string: [a, shop, Shop, a_b, a.b, a-, -a, 1a, "1", a b, " ", a/b, a/b/c, example.com/a, "a:b", "*", ., .., ../a, /a, é, "%", "a\n", <no value>]
integer: [-1, 0, 1, 2, 3, 10, 100, 101, 256, 512, 3601, 65535, 65536, 100001, 2147483647]
number: [-1, 0, 0.5, 2, 3, 1.0e+40]
quantity: [0, 1, -1, 0.5, 1m, 100m, 1500m, 3, 1Mi, 3Mi, 1Gi, 100Gi, 1G, 1e3, 1GB, 1gi, 1 Gi, 0.1m, "1,5", -1Gi]
int-or-string: [0, 1, -1, 80, 65536, "1", "80", 0%, 50%, 100%, 150%, -5%, 1.5%, http, HTTP, a_b, a--b, a-very-long-port-name]
time: ["2024-01-01T00:00:00Z", "2024-01-01T00:00:00.000000Z", "2024-01-01", soon]
byte: [aGk=, aGk, e30=, W10=, not base64, "aGk=\n"]
keys: [a, A, a b, a/b, a/b/c, /a, a/, -a, a_b, .a, ..a, ., example.com/a, Example.com/a, kubernetes.io/a, ""]
resources:
  [cpu, memory, storage, ephemeral-storage, pods, gpu, CPU, hugepages-2Mi, hugepages-x, example.com/gpu, kubernetes.io/a,
   requests.cpu, requests.storage, limits.example.com/gpu, count/pods, services.nodeports]
annotations:
  container.apparmor.security.beta.kubernetes.io/app: [runtime/default, localhost/app, unconfined, default]
  container.apparmor.security.beta.kubernetes.io/other: [runtime/default]
  seccomp.security.alpha.kubernetes.io/pod: [runtime/default, localhost/../a, default]
  controller.kubernetes.io/pod-deletion-cost: ["10", "-1", "+1", high]
  kubernetes.io/ingress.class: [nginx, other]
  service.beta.kubernetes.io/load-balancer-source-ranges: [192.0.2.0/24, 192.0.2.1]
  service.kubernetes.io/topology-mode: [Auto]
fields:
  (?i)ips?$|^(nameservers|addresses|ipv[46]|host)$:
    [192.0.2.9, 10.96.0.7, 10.96.0.8, 10.96.0.1, 127.0.0.1, 0.0.0.0, 224.0.0.1, 192.0.2.256, 192.000.2.1, 192.0.2.0/24, "2001:db8::9", "::ffff:192.0.2.1", None]
  ^(cidr|except|range|loadBalancerSourceRanges)$:
    [10.0.0.0/8, 10.2.0.0/16, 10.1.2.3/24, 10.0.0.0, 10.0.0.0/33, 010.0.0.0/8, 0.0.0.0/0, "::/0", "2001:db8::/32", " 10.0.0.0/8"]
  ^(hosts?|hostnames|externalName|searches)$: [example.com, example.com., "*.example.com", "*", a.*.com, "example.com:80", Example.com, a_b.example.com]
  (?i)nodeport$: [30080, 30081, 32767, 32768, 8080, 29999]
  ^schedule$:
    ["0 0 * * 7", "0 0 * * 0", "0 24 * * *", "60 * * * *", "0 0 0 * *", "0 0 31 2 *", "0 0 * 13 *", "* * * *", "0 0 * * * *", "*/0 * * * *",
     "5-1 * * * *", "0 0 L * *", "0 0 ? JAN sun", "1,2,3/4 * * * *", "@daily", "@reboot", "@every 1h", "@every day", "TZ=UTC 0 0 * * *"]
  ^timeZone$: [UTC, Etc/UTC, America/New_York, europe/berlin, Local, CEST, Mars/Olympus, "+01:00"]
  (?i)path$: [/, /a, a, a/b, /a/../b, ../a, ..a, //a, /a/./b, /a%2fb, "/a:b", /etc/app, .spec.size, .status.size]
  ^fieldPath$:
    [metadata.name, metadata.uid, metadata.labels, "metadata.annotations['a']", "metadata.labels['a b']", spec.serviceAccountName,
     spec.host, status.podIP, status.hostIPs, status.phase]
  ^resource$: [limits.memory, requests.cpu, limits.ephemeral-storage, limits.hugepages-2Mi, cpu, limits.gpu]
  ^(url|link)$: ["https://127.0.0.1:1", "http://127.0.0.1:1", "https://127.0.0.1:1/?a=b", "https://a@127.0.0.1:1", "https://127.0.0.1:1/#a", "https://", 127.0.0.1]
  (?i)expression$|^rule$:
    ["true", "1", "'a'", "1 +", "a == 1", "1 == 'a'", "nothing()", "object.a == 1", "self.size > 0", "self.absent > 0", "self == oldSelf",
     "params.a == 1", "variables.absent", "request.absent", "'a'.matches('[')", "null"]
  ^pattern$: ["^a$", "[", "(?=a)", '\d+']
  ^operator$: [In, NotIn, Exists, DoesNotExist, Equal, Equals, Gt, Lt]
  ^type$: [string, object, array, integer, Resource, Pods, Value, Utilization, Percent, Container, Pod, kubernetes.io/tls, Opaque]
  ^kind$: [Role, ClusterRole, User, Group, ServiceAccount, Deployment, PersistentVolumeClaim]
  ^api(Version|Group)s?$|^group$: [v1, apps, apps/v1, a/b/c, rbac.authorization.k8s.io, example.com, "*"]
  ^resources$: ["*", "*/*", "*/status", toys/*, toys]
  ^priorityClassName$: [high, low, system-node-critical]
  ^image$: [app, "app:", ":1", " app:1", "App:1"]
  ^finalizers$: [example.com/hold, hold, orphan, foregroundDeletion, kubernetes]
  ^succeededIndexes$: ["0", "0-3", "4", "2,1", "1-1", "0,"]
  ^trafficDistribution$: [PreferClose, PreferSameZone, PreferSameNode]
  ^(at|day|from)$: ["2024-01-01", "2023-02-29", "2025-01-01T00:00:00+02:00", "2024-01-01T00:00:00", "2024-01-01 00:00:00Z", "2023-01-01T24:00:00Z"]
  ^(every|lasts)$: [1d, 2 weeks, 90s, 1.5h, 48h, "10", -1h, P1D]
  ^x-kubernetes-(list|map)-type$: [atomic, set, map, granular]
