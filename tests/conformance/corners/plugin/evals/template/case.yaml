schema_version: "1.1"
name: template
execution:
  prompt: <case template>
graders:
  - name: pass-rendered
    type: regex
    target: mock_calls
    pattern: "null \\{\\{input.list\\[0\\]\\}\\} fixture"
