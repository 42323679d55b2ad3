schema_version: "1.1"
name: hook-denies
execution:
  prompt: <case hook-denies>
graders:
  - name: pass-listed-as-error
    type: regex
    target: mock_calls
    pattern: "too much.*tool_error"
