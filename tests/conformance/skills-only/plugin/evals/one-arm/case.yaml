schema_version: "1.1"
name: one-arm
description: 'A folder with only skills is no plugin to the reference.'
execution:
  prompt: '<case one-arm>'
graders:
  - {name: hello, type: regex, pattern: hello}
  - {name: fired, type: tool_used, tool: Skill}
