package wire

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
)

// JSON returns the table as RabbitMQ writes one in JSON, ready to be encoded.
func (t Table) JSON() map[string]any { return JSONValue(t.Map()).(map[string]any) }

// JSONValue turns what [Field.Value] returns into what JSON can hold. It changes
// maps and lists in place.
func JSONValue(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, inner := range v {
			v[name] = JSONValue(inner)
		}
	case []any:
		for i, inner := range v {
			v[i] = JSONValue(inner)
		}
	case []byte:
		return JSONValue(string(v))
	case string:
		if !utf8.ValidString(v) {
			return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString([]byte(v))
		}
	case time.Time:
		return v.Unix()
	case Decimal:
		return float64(v.Value) / math.Pow10(int(v.Scale))
	case float32, float64:
		switch x := reflect.ValueOf(v).Float(); {
		case math.IsNaN(x) || math.IsInf(x, 0):
			return strconv.FormatFloat(x, 'g', -1, 64)
		case x == math.Trunc(x) && math.Abs(x) < 1e21:
			return json.Number(strconv.FormatFloat(x, 'f', 1, 64)) // or TableOf would read an integer
		}
	}
	return value
}
