package loop

import (
	"reflect"
	"slices"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/internal/redact"
)

// redacted returns a copy of a value with the secrets taken out of all its
// strings. Going by reflection means that no field added later can be forgotten.
// Raw bytes are left alone: a provider wants its opaque state back unchanged.
func redacted[T any](r *redact.Redactor, value T) T {
	redactValue(r, reflect.ValueOf(&value).Elem())
	return value
}

func redactValue(r *redact.Redactor, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() > 0 {
			v.SetString(r.Text(v.String()))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				redactValue(r, field)
			}
		}
	case reflect.Pointer:
		if !v.IsNil() {
			clone := reflect.New(v.Type().Elem())
			clone.Elem().Set(v.Elem())
			redactValue(r, clone.Elem())
			v.Set(clone)
		}
	case reflect.Slice:
		if v.Len() > 0 && v.Type().Elem().Kind() != reflect.Uint8 {
			v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
			for i := range v.Len() {
				redactValue(r, v.Index(i))
			}
		}
	case reflect.Map:
		if v.Len() > 0 {
			clone := reflect.MakeMap(v.Type())
			for key, value := range v.Seq2() {
				element := reflect.New(value.Type()).Elem()
				element.Set(value)
				redactValue(r, element)
				clone.SetMapIndex(key, element)
			}
			v.Set(clone)
		}
	}
}

// newRedactor knows the secrets that the jail hides, and those that the configuration names.
func newRedactor(key []byte, cfg config.Config, files jail.Files) *redact.Redactor {
	names := JailOptions(cfg).SecretEnv
	for _, server := range cfg.MCP {
		names = append(append(names, server.TokenEnv), server.Env.Pass...)
	}
	secrets := slices.Clone(files.Secrets())
	for _, name := range names {
		if value := cfg.Getenv(name); name != "" && value != "" {
			secrets = append(secrets, value)
		}
	}
	return redact.New(key, secrets)
}
