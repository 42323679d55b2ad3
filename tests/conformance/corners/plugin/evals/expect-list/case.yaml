schema_version: "1.1"
name: expect-list
execution:
  prompt: <case expect-list>
graders:
  - name: ok
    type: regex
    target: last_message
    pattern: "OK"
