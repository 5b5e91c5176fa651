package wire

import (
	"encoding/binary"
	"errors"
	"reflect"
)

var errMalformed = errors.New("malformed message from the jail")

func encode(data []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			return append(data, 1)
		}
		return append(data, 0)
	case reflect.String:
		return append(binary.AppendVarint(data, int64(v.Len())), v.String()...)
	case reflect.Struct:
		for i := range v.NumField() {
			data = encode(data, v.Field(i))
		}
		return data
	case reflect.Slice:
		data = binary.AppendVarint(data, int64(v.Len()))
		for i := range v.Len() {
			data = encode(data, v.Index(i))
		}
		return data
	}
	return binary.AppendVarint(data, v.Int())
}

func unmarshal(data []byte, message any) error {
	d := decoder{data: data}
	d.decode(reflect.ValueOf(message).Elem())
	if d.broken || len(d.data) > 0 {
		return errMalformed
	}
	return nil
}

type decoder struct {
	data   []byte
	broken bool
}

func (d *decoder) decode(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(d.number() != 0)
	case reflect.String:
		n := d.length()
		v.SetString(string(d.data[:n]))
		d.data = d.data[n:]
	case reflect.Struct:
		for i := range v.NumField() {
			d.decode(v.Field(i))
		}
	case reflect.Slice:
		n := d.length()
		v.SetZero()
		v.Grow(n)
		v.SetLen(n)
		for i := range n {
			d.decode(v.Index(i))
		}
	default:
		v.SetInt(d.number())
	}
}

func (d *decoder) number() int64 {
	value, n := binary.Varint(d.data)
	if n <= 0 {
		d.broken = true
		return 0
	}
	d.data = d.data[n:]
	return value
}

// length reads a count of things that each take at least a byte.
func (d *decoder) length() int {
	n := d.number()
	if n < 0 || n > int64(len(d.data)) {
		d.broken = true
		return 0
	}
	return int(n)
}
