package config

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// layer lays one file over the configuration so far.
type layer struct {
	*document
	places
	// untrusted limits the file to the settings that may be had without trust.
	untrusted bool
	withheld  []Withheld
}

// entry is a table that stands for one thing, such as a rule or a server. Its
// complete method fills in defaults, and checks what no single key can show.
type entry interface {
	complete(origin string) error
}

// section merges a table into target, a struct. Key names the table as the
// settings do ("rule", "mcp.NAME"), and at as the file does ("rule.2", "mcp.db").
func (l *layer) section(target reflect.Value, value any, key, at string) error {
	table, err := l.table(value, key, at)
	if err != nil {
		return err
	}
	for _, name := range l.inFileOrder(table, at) {
		field := fieldByKey(target, name)
		if !field.IsValid() {
			return l.errorAt(join(at, name), "unknown key %q%s", join(key, name), suggestKey(key, name))
		}
		if err := l.merge(field, table[name], join(key, name), join(at, name)); err != nil {
			return err
		}
	}
	return nil
}

func (l *layer) merge(field reflect.Value, value any, key, at string) error {
	if s, ok := findSetting(key); ok {
		return l.set(field, value, s, at)
	}
	if field.Kind() == reflect.Struct {
		return l.section(field, value, key, at)
	}
	// What is left is a map of named sections: [role.NAME] or [mcp.NAME].
	table, err := l.table(value, key, at)
	if err != nil {
		return err
	}
	for _, name := range l.inFileOrder(table, at) {
		if err := checkName(name); err != nil {
			return l.errorAt(join(at, name), "%s: %w", key, err)
		}
		item := reflect.New(field.Type().Elem()).Elem()
		if old := field.MapIndex(reflect.ValueOf(name)); old.IsValid() {
			item.Set(old)
		}
		if err := l.merge(item, table[name], key+".NAME", join(at, name)); err != nil {
			return err
		}
		if !item.IsZero() || !l.untrusted {
			if field.IsNil() {
				field.Set(reflect.MakeMap(field.Type()))
			}
			field.SetMapIndex(reflect.ValueOf(name), item)
		}
	}
	return nil
}

// set gives a setting its new value, as far as the file is trusted to.
func (l *layer) set(field reflect.Value, value any, s setting, at string) error {
	// The keys inside an entry are trusted or withheld with it, as a whole.
	whole := layer{document: l.document, places: l.places}
	next, err := whole.convert(field.Type(), value, s, at)
	if err != nil {
		return err
	}
	if !s.adds {
		if l.admits(s, field, next, at) {
			field.Set(next)
		}
		return nil
	}
	for i := range next.Len() {
		if l.admits(s, field, next.Index(i), join(at, strconv.Itoa(i))) {
			field.Set(reflect.Append(field, next.Index(i)))
		}
	}
	return nil
}

func (l *layer) admits(s setting, old, next reflect.Value, at string) bool {
	if !l.untrusted || reflect.DeepEqual(old.Interface(), next.Interface()) ||
		s.untrusted != nil && s.untrusted.allows(change{old, next, s, l.workspace}) {
		return true
	}
	key := s.key
	if strings.Contains(key, ".NAME") {
		key = at
	}
	l.withheld = append(l.withheld, Withheld{Key: key, Position: l.position(at), Meaning: s.doc})
	return false
}

// convert makes a checked value of type t.
func (l *layer) convert(t reflect.Type, value any, s setting, at string) (reflect.Value, error) {
	result := reflect.New(t).Elem()
	switch t.Kind() {
	case reflect.Pointer:
		item, err := l.convert(t.Elem(), value, s, at)
		if err != nil {
			return result, err
		}
		return item.Addr(), nil
	case reflect.Struct:
		if err := l.section(result, value, s.key, at); err != nil {
			return result, err
		}
		if err := result.Addr().Interface().(entry).complete(l.position(at)); err != nil {
			return result, l.errorAt(at, "%s: %w", s.key, err)
		}
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return result, l.wrongType(t, value, s.key, at)
		}
		result.Set(reflect.MakeSlice(t, 0, len(items)))
		for i, value := range items {
			item, err := l.convert(t.Elem(), value, s, join(at, strconv.Itoa(i)))
			if err != nil {
				return result, err
			}
			result.Set(reflect.Append(result, item))
		}
	case reflect.Map:
		table, err := l.table(value, s.key, at)
		if err != nil {
			return result, err
		}
		result.Set(reflect.MakeMap(t))
		for _, name := range l.inFileOrder(table, at) {
			item, err := l.convert(t.Elem(), table[name], s, join(at, name))
			if err != nil {
				return result, err
			}
			result.SetMapIndex(reflect.ValueOf(name), item)
		}
	default:
		if err := l.scalar(result, value, s); errors.Is(err, errWrongType) {
			return result, l.wrongType(t, value, s.key, at)
		} else if err != nil {
			return result, l.errorAt(at, "%s: %w", s.key, err)
		}
	}
	return result, nil
}

var errWrongType = errors.New("wrong type")

func (l *layer) scalar(result reflect.Value, value any, s setting) error {
	quantity, isQuantity := result.Addr().Interface().(flag.Value)
	text, isText := value.(string)
	whole, isWhole := value.(int64)
	number, isNumber := value.(float64)
	truth, isTruth := value.(bool)
	if isWhole {
		number, isNumber = float64(whole), true
	}
	switch {
	case isQuantity && (isText || isWhole):
		if err := quantity.Set(fmt.Sprint(value)); err != nil {
			return err
		}
		number = float64(result.Int())
	case result.Kind() == reflect.String && isText:
		text, err := s.cleanText(text, l.places)
		result.SetString(text)
		return err
	case result.Kind() == reflect.Bool && isTruth:
		result.SetBool(truth)
	case result.CanInt() && isWhole:
		result.SetInt(whole)
	case result.CanFloat() && isNumber && !math.IsNaN(number) && !math.IsInf(number, 0):
		result.SetFloat(number)
	default:
		return errWrongType
	}
	return s.checkRange(number, result.Type())
}

func (l *layer) table(value any, key, at string) (map[string]any, error) {
	table, ok := value.(map[string]any)
	if !ok {
		return nil, l.errorAt(at, "%q must be a table, not %s (write it under a [%s] line%s)", at, describeValue(value), key, firstKeyOf(key))
	}
	return table, nil
}

func (l *layer) wrongType(t reflect.Type, value any, key, at string) error {
	name, example := describeType(t)
	if _, isText := value.(string); isText && (t.Kind() == reflect.Int || t.Kind() == reflect.Int64 || t.Kind() == reflect.Float64 || t.Kind() == reflect.Bool) {
		example += ", without quotes"
	}
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		example = "[[" + key + "]], with double brackets"
	}
	return l.errorAt(at, "%q takes %s, not %s (write it like %s)", key, name, describeValue(value), example)
}

// inFileOrder makes the first mistake in a file the one that is reported.
func (l *layer) inFileOrder(table map[string]any, at string) []string {
	return slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return l.offsets[join(at, a)] - l.offsets[join(at, b)]
	})
}

func fieldByKey(section reflect.Value, key string) reflect.Value {
	for field, value := range section.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name == key && name != "-" {
			return value
		}
	}
	return reflect.Value{}
}

func describeType(t reflect.Type) (name, example string) {
	switch {
	case t == reflect.TypeFor[Size]():
		return "a size", `"4GiB"`
	case t == reflect.TypeFor[Duration]():
		return "a length of time", `"90s"`
	}
	switch t.Kind() {
	case reflect.String:
		return "text", `"this"`
	case reflect.Bool:
		return "true or false", "true"
	case reflect.Float64, reflect.Pointer:
		return "a number", "1.5"
	case reflect.Map, reflect.Struct:
		return "a table", `{ key = "value" }`
	case reflect.Slice:
		_, item := describeType(t.Elem())
		return "a list", "[" + item + "]"
	}
	return "a whole number", "10"
}

func describeValue(value any) string {
	if t := reflect.TypeOf(value); t.Kind() != reflect.Struct {
		name, _ := describeType(t)
		return name
	}
	return "a date"
}
