package cli

import (
	"context"
	"net/http"
)

// declare creates what is at path unless it exists, and says which it was.
func declare(ctx context.Context, api *client, out *output, path string, body map[string]any, arguments pairs, kind, name string) error {
	body["arguments"] = arguments
	created, err := api.put(ctx, path, body)
	switch {
	case err != nil:
		return err
	case created:
		out.say("Created %s %q.", kind, name)
	default:
		out.say("The %s %q exists already, as declared.", kind, name)
	}
	remarkOnMissingExchanges(ctx, api, out, arguments)
	return nil
}

// set creates or changes what is at path, and says so.
func set(ctx context.Context, api *client, out *output, path string, body any, what string, args ...any) error {
	_, err := api.put(ctx, path, body)
	if err == nil {
		out.say("Set "+what+".", args...)
	}
	return err
}

// remove deletes what is at path, and says so.
func remove(ctx context.Context, api *client, out *output, path, what string, args ...any) error {
	err := api.call(ctx, http.MethodDelete, path, nil, nil)
	if err == nil {
		out.say("Deleted "+what+".", args...)
	}
	return err
}

// lookUp decodes what is at path into found, and reports whether there is anything.
func lookUp(ctx context.Context, api *client, path string, found any) (exists bool, err error) {
	if err = api.get(ctx, path, found); hasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}
