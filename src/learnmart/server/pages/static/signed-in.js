// The token's cookie goes only to a random path, since every port of this host would get one for the whole site.
// Storage belongs to one port, so that path is kept there, and plain addresses lead to it before the first paint.
{
  const { base, root, method, signedIn } = document.currentScript.dataset;
  const key = `signed in at ${base}/`;
  if (signedIn !== undefined) localStorage.setItem(key, root);
  else if (localStorage.getItem(key) === root) localStorage.removeItem(key);

  const own = localStorage.getItem(key) ?? root;
  const page = location.pathname.slice(root.length) + location.search + location.hash;
  if (method === "GET" && own !== root) location.replace(own + page);
  // An address that is copied or bookmarked must not give the path away.
  else if (method === "GET" && root !== base) history.replaceState(null, "", base + page);
}
