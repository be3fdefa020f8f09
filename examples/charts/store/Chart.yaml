apiVersion: v2
name: store
description: A small web shop, written as public charts are. The tutorial changes it.
version: 1.4.0
appVersion: "1.27"
