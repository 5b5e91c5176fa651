package detect

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

type packageJSON struct {
	Scripts        map[string]string
	Workspaces     json.RawMessage
	PackageManager string
}

func (p project) packageJSON() packageJSON {
	var manifest packageJSON
	_ = json.Unmarshal([]byte(p.read("package.json")), &manifest) // What is readable of a broken one still counts.
	if strings.Contains(manifest.Scripts["test"], "no test specified") {
		delete(manifest.Scripts, "test")
	}
	return manifest
}

// nodeEnv keeps runners out of watch mode and package managers off the network.
const nodeEnv = "export CI=true npm_config_update_notifier=false COREPACK_ENABLE_AUTO_PIN=0 pnpm_config_verify_deps_before_run=false " +
	"npm_config_manage_package_manager_versions=false pnpm_config_pm_on_fail=ignore\n"

func nodeChecks(p project) (static, tests []Check) {
	scripts := p.packageJSON().Scripts
	// A workspace's root script stands for those of its members.
	own := func(script string) bool {
		return scripts[script] != "" && !slices.ContainsFunc(p.parents(), func(at project) bool {
			root := at.packageJSON()
			return (root.Workspaces != nil || at.has("pnpm-workspace.yaml")) && root.Scripts[script] != ""
		})
	}
	manager := packageManager(p)
	hint := "install Node.js, then run `" + manager + " install`"
	// npm can run the scripts of a project that another manager installed.
	run := nodeEnv + "manager=" + manager + "; command -v $manager >/dev/null || manager=npm\n" +
		`separator=; [ $manager = npm ] && separator=--` + "\n"
	if p.has("tsconfig.json") {
		bins, up := "", ""
		for range p.upward() {
			bins, up = bins+"$PWD/"+up+"node_modules/.bin:", up+"../"
		}
		script := `PATH="` + bins + `$PATH" tsc`
		if p.inherits(".pnp.cjs") {
			script = "yarn tsc"
		}
		static = append(static, Check{
			Name: "tsc", Command: "npx tsc --noEmit", Hint: manager + " add -D typescript",
			Script: nodeEnv + script + ` --noEmit --pretty false --incremental --tsBuildInfoFile "$PROOFCAGE_REPORTS/.tsbuildinfo"`,
		})
	}
	if own("lint") {
		static = append(static, Check{Name: "lint", Command: manager + " run lint", Script: run + "$manager run lint", Hint: hint, Calls: []string{scripts["lint"]}})
	}
	if own("test") {
		tests = []Check{{
			Name: manager + " test", Command: manager + " test", Hint: hint, Calls: []string{scripts["test"]},
			Script: run + nodeReporter(scripts, "$manager run test", "$separator"),
		}}
	}
	return static, tests
}

func packageManager(p project) string {
	for _, at := range p.upward() {
		named, _, _ := strings.Cut(at.packageJSON().PackageManager, "@")
		switch {
		case named == "pnpm", at.has("pnpm-lock.yaml"):
			return "pnpm"
		case named == "yarn", at.has("yarn.lock"):
			return "yarn"
		case at.has("package-lock.json"):
			return "npm"
		}
	}
	return "npm"
}

// nodeReporter makes the test script's runner write something that can be read.
// Added arguments reach only the script's last command.
func nodeReporter(scripts map[string]string, command, separator string) string {
	script := scripts["test"]
	if strings.Contains(script, "--test") && !strings.Contains(script, "--test-reporter") {
		// Newer versions of Node no longer print TAP to a pipe, and the oldest refuse the option.
		return `if NODE_OPTIONS=--test-reporter=tap node -v >/dev/null 2>&1; then export NODE_OPTIONS="$NODE_OPTIONS --test-reporter=tap"; fi` + "\n" + command
	}
	last := script[strings.LastIndexAny(script, "&;|")+1:]
	for _, word := range strings.Fields(last) {
		switch strings.TrimSuffix(path.Base(word), ".js") {
		case "jest", "react-scripts":
			return command + " " + separator + ` --json --outputFile="$PROOFCAGE_REPORTS/jest.json"`
		case "vitest":
			return command + " " + separator + ` --reporter=default --reporter=json --outputFile.json="$PROOFCAGE_REPORTS/vitest.json"`
		case "mocha", "_mocha":
			return command + " " + separator + " --reporter=tap"
		case "ava":
			return command + " " + separator + " --tap"
		}
	}
	return command
}
