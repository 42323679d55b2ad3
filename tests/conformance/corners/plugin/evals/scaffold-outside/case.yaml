schema_version: "1.1"
name: scaffold-outside
context:
  scaffold_script: ../scaffold-climbs/setup.sh
execution:
  prompt: <case scaffold-outside>
graders:
  - name: ok
    type: regex
    target: last_message
    pattern: "OK"
