schema_version: "1.1"
name: hook-rewrites
execution:
  prompt: <case hook-rewrites>
graders:
  - name: pass-input-as-sent
    type: regex
    target: mock_calls
    pattern: "\"id\":\"sent\"},\"output\":\"Found rewritten"
