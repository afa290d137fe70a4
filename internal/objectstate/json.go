package objectstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func (r *reader) readJSON(body []byte) error {
	var object unstructured.Unstructured
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber() // A float would lose the last digits of a large counter.
	if decoder.Decode(&object.Object) != nil {
		// The decoder's own error may quote the body.
		return errors.New("the body is not a JSON object")
	}
	if _, err := decoder.Token(); err != io.EOF {
		return errors.New("the body goes on after its JSON object")
	}
	r.Namespace, r.Name, r.Version = object.GetNamespace(), object.GetName(), object.GetResourceVersion()
	r.setForm("json", object.GetAPIVersion(), object.GetKind())

	managedFields, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	entries, _ := managedFields.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		name, _ := fields["manager"].(string)
		sorted, _ := json.Marshal(entry) // What was decoded can be encoded.
		r.addManager(name, sorted)
	}
	r.addJSON(&path{}, object.Object)
	return nil
}

func (r *reader) addJSON(p *path, value any) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			r.addText(p, "{}") // An empty object can have a meaning, as in emptyDir: {}.
		}
		for key, v := range value {
			if child := p.child(key); !isBookkeeping(child) {
				r.addJSON(child, v)
			}
		}
	case []any:
		for i, v := range value {
			r.addJSON(p.item(i), v)
		}
	case string:
		r.addText(p, value)
	case json.Number:
		r.addText(p, value.String())
	case bool:
		r.addText(p, strconv.FormatBool(value))
	}
}
