schema_version: "1.1"
name: abort-unasked
execution:
  prompt: <case abort-unasked>
graders:
  - name: pass-tool-error
    type: regex
    target: mock_calls
    pattern: "\"output\":\"no.*tool_error"
