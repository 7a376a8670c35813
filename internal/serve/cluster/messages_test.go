package cluster

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// A key that is renamed fails to decode, and a value whose form changes is not
// written back the same. Keys may be added.
func TestMessagesKeepTheirKeysAndValues(t *testing.T) {
	for name, decoded := range map[string]any{"request.json": new(request), "reply.json": new(reply), "message.json": new(message)} {
		t.Run(name, func(t *testing.T) {
			golden, err := os.ReadFile(filepath.Join("testdata", name))
			if err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(golden, decoded, json.RejectUnknownMembers(true)); err != nil {
				t.Fatal(err)
			}
			written, err := json.Marshal(decoded)
			if err != nil {
				t.Fatal(err)
			}
			if !includes(parse(t, written), parse(t, golden)) {
				t.Errorf("written as %s", written)
			}
		})
	}
}

// The fields of the public package market are frozen. Any other could be renamed.
func TestNoKeyIsTheNameOfAnInternalField(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if strings.Contains(typ.PkgPath(), "/internal/") && !field.Anonymous && field.Tag.Get("json") == "" {
					t.Errorf("%v.%s has no tag", typ, field.Name)
				}
				check(field.Type)
			}
		}
	}
	for _, sent := range []any{request{}, reply{}, message{}} {
		check(reflect.TypeOf(sent))
	}
}

func parse(t *testing.T, text []byte) (value any) {
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// includes reports whether got is want, but for further keys in its objects.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key := range want {
			if !includes(object[key], want[key]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := got.([]any)
		for i := range want {
			if len(list) != len(want) || !includes(list[i], want[i]) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(got, want)
}
