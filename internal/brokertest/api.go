package brokertest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// ErrRefused marks an answer of the HTTP server other than 200, as opposed to none.
var ErrRefused = errors.New("refused")

// Request asks the HTTP server at addr as guest, on a connection of its own. It
// may be called from any goroutine.
func Request(addr, method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "http://guest:guest@"+addr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%w: %s %s: %s", ErrRefused, method, path, answer)
	}
	return answer, err
}
