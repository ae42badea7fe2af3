apiVersion: v2
name: presync-hook
description: presync's PreSync hook, to add to an Application that does not use the plugin.
version: 0.1.0
appVersion: "0.1.0"
