schema_version: "1.1"
name: tools-in-one-entry
execution:
  prompt: <case tools-in-one-entry>
  allowed_tools: ["Skill, Read"]
graders:
  - name: pass-reads-home
    type: regex
    target: trace
    pattern: "eval@example"
