schema_version: "1.1"
name: never-run-disallowed-pattern
execution:
  prompt: <case never-run-disallowed-pattern>
  disallowed_tools: ["Write(a)"]
graders:
  - name: ok
    type: regex
    target: last_message
    pattern: "OK"
