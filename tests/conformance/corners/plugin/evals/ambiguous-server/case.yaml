schema_version: "1.1"
name: ambiguous-server
plugins: [../../plugins/one, ../../plugins/two]
execution:
  prompt: <case ambiguous-server>
graders:
  - name: ok
    type: regex
    target: last_message
    pattern: "OK"
