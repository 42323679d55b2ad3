schema_version: "1.1"
name: scaffold-climbs
context:
  scaffold_script: setup.sh
execution:
  prompt: <case scaffold-climbs>
graders:
  - name: pass-copied
    type: regex
    target: {source: file, path: shared.txt}
    pattern: "shared"
