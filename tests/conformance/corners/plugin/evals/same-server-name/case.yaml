schema_version: "1.1"
name: same-server-name
plugins: [../../plugins/one, ../../plugins/two]
execution:
  prompt: <case same-server-name>
graders:
  - name: pass-each-answers
    type: regex
    target: mock_calls
    pattern: "\"output\":\"one\"[^]*\"output\":\"two\""
