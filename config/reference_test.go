package config

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the key reference in docs/configuration.md")

// keysOf calls visit with each setting beneath a section, and its default.
func keysOf(t *testing.T, section reflect.Value, parent string, visit func(setting, reflect.Value)) {
	for field, value := range section.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "-" {
			continue
		}
		key, inner := join(parent, name), value
		if kind := value.Kind(); (kind == reflect.Map || kind == reflect.Slice) && value.Type().Elem().Kind() == reflect.Struct {
			if inner = reflect.Zero(value.Type().Elem()); kind == reflect.Map {
				key, value = key+".NAME", inner
			}
		}
		if s, ok := findSetting(key); ok {
			visit(s, value)
		} else if inner.Kind() != reflect.Struct {
			t.Errorf("%s has no row in the table of settings", key)
		}
		if inner.Kind() == reflect.Struct {
			keysOf(t, inner, key, visit)
		}
	}
}

func referenceRow(s setting, value reflect.Value) string {
	kind, _ := describeType(value.Type())
	kind, key, initial, untrusted := strings.TrimPrefix(kind, "a "), s.key, "", ""
	switch {
	case s.choices != nil:
		kind = "`" + strings.Join(s.choices, "`, `") + "`"
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		kind, key = "tables", "[["+key+"]]"
	}
	if !value.IsZero() {
		initial = fmt.Sprintf("`%v`", value.Interface())
	}
	if s.untrusted != nil {
		untrusted = s.untrusted.doc
	}
	if s.orZero {
		s.doc += " 0 is no limit."
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", key, kind, initial, untrusted, s.doc)
}

func TestTheManualListsEveryKey(t *testing.T) {
	const page, header = "../docs/configuration.md", "| Key | Value | Default | Without trust | Meaning |\n|---|---|---|---|---|\n"
	var rows []string
	keysOf(t, reflect.ValueOf(Default("/w", nil)), "", func(s setting, value reflect.Value) { rows = append(rows, referenceRow(s, value)) })
	equal(t, "rows in the table of settings", len(settings()), len(rows))

	have, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(have), header)
	want := prose + header + strings.Join(rows, "")
	if *update {
		equal(t, "writing", os.WriteFile(page, []byte(want), 0o644), nil)
	} else if string(have) != want {
		t.Errorf("%s is out of date: run go test ./config -update", page)
	}
}
