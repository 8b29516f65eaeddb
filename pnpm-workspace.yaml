# pnpm does not read "workspaces" in package.json.
packages:
  - scripts
# esbuild works without its install script.
allowBuilds:
  esbuild: false
