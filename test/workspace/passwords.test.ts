// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are other languages' variables
import { expect, test } from "vitest";
import { secretRules } from "../../src/workspace/secrets.ts";

const { redact } = secretRules([]);
const masked = async (text, path) =>
  (await redact(text, path)).text.replace(/\[gravlock-redacted:[a-z-]+\]/g, "§");

// Put together here, so that no scanner finds a secret in this file.
const GENERATED = ["Zk2Vw9", "Xr4Tb8", "Nm7q"].join("");
const TYPED = [
  ["Tr0ub4", "dor!3"],
  ["sword", "fish"],
  ["S3cret", "Passw0rd"],
  ["p@ss", "w0rd%1"],
].map((parts) => parts.join(""));

// § is the secret.
const PASSWORDS = [
  ["config/database.yml", "production:\n  password: §\n  pool: 5"],
  ["a.yml", 'db: { user: app, password: §, pool: 5 }\r\nsmtp_pass: "§" # mail\r\nclientSecret: § # ours'],
  ["a.yml", "password: >-\n  §\nuser: app"],
  ["pod.yaml", "env:\n  - name: DB_PASSWORD\n    value: §\n  - name: DB_USER\n    value: application"],
  [
    "compose.yml",
    'environment:\n  - POSTGRES_PASSWORD=§\n  - "RABBITMQ_DEFAULT_PASS=§"\n  - A=${DB_PASSWORD:-§}',
  ],
  ["compose.yml", "command: redis-server --requirepass § --port 1"],
  ["application.properties", "spring.datasource.password=§\nmail.password = §\nb.password=${DB_PASS:§}"],
  ["Config.toml", "[db]\npassword = \"§\"\npassphrase = '§'"],
  ["prod.tfvars", 'db_password    = "§"'],
  ["variables.tf", 'variable "db_password" {\n  type = string\n  default = "§"\n}'],
  [
    "config.php",
    "define('DB_PASSWORD', '§');\n$db_pass = \"§\";\n$cfg['password'] = '§';\n['password' => '§', 'a' => 1]",
  ],
  ["database.php", "'password' => env('DB_PASSWORD', '§'),"],
  ["app.ini", "[db]\nPassword = §\npwd=§ ; old"],
  ["appsettings.json", '{"Password":"§","Db":"Server=db;User Id=sa;Password=§;Encrypt=true"}'],
  ["log.json", '{"body":"{\\"password\\":\\"§\\"}"}'],
  ["settings.xml", '<password>§</password><add key="SmtpPassword" value="§"/><user password="§"/>'],
  ["Dockerfile", "ENV DB_PASSWORD §\nENV A=1 ADMIN_PASSWORD=§ B=2\nARG ROOT_PASSWORD=§"],
  [
    "deploy.sh",
    "export DB_PASSWORD='§'\nPGPASSWORD=§ psql -h db\ntool --password § --x\ntool --password=§ --x",
  ],
  ["deploy.sh", "mysql -u root -p§ shop\ncurl -s -u admin:§ host.test\nsshpass -p § ssh a"],
  ["a.yml", "password:\n  §\nuser: app"],
  ["beans.xml", '<property name="password"><value>§</value></property><entry key="db.password">§</entry>'],
  ["db.php", "new PDO('mysql:host=db', 'root', '§'); mysqli_connect($host, $user, \"§\");"],
  ["a.ps1", '$Password = ConvertTo-SecureString "§" -AsPlainText'],
  ["init.sql", "CREATE USER a IDENTIFIED BY '§';\nCREATE ROLE b WITH PASSWORD '§';"],
  ["settings.py", 'SECRET_KEY = \'§\'\nconnect(password="§")\npassword: str = "§"'],
  ["db.ts", 'const password = process.env.DB_PASSWORD ?? "§";\nconnect("host=db password=§ port=1");'],
  ["Db.java", 'source.setPassword("§");\nopen("jdbc:mysql://db/shop?user=a&password=§&ssl=true");'],
  ["Db.java", 'open("jdbc:oracle:thin:scott/§@db:1521:shop");'],
  ["db.go", 'sql.Open("mysql", "app:§@tcp(db:3306)/shop")'],
  ["a.py", 'get(url, auth=("bob", "§"))\nrun("redis-cli -h db -a § ping")'],
  ["a.ipynb", 'password = "§"\nconnect(password=args.password2)\n[output]\npassword: §'],
  ["a.txt", "redis://:§@cache:6379/0 amqps://app:§@mq smtp://me%40a.test:§@[::1]"],
];

const TOKENS = [
  ["a.yml", "api_key: §\nauthToken: §\nsecret_key_base: §"],
  ["a.cs", 'var link = "AccountName=a;AccountKey=§;EndpointSuffix=b";'],
  ["a.http", "Authorization: Bearer §"],
];

test.each([
  ...PASSWORDS.map(([path, text]) => [path, text, [GENERATED, ...TYPED]]),
  ...TOKENS.map(([path, text]) => [path, text, [GENERATED]]),
])("%s: %j loses its secrets and no more, also as a command's output", async (path, text, secrets) => {
  for (const secret of secrets) {
    expect(await masked(text.replaceAll("§", secret), path)).toBe(text);
    expect(await masked(text.replaceAll("§", secret), undefined)).toBe(text);
  }
});

test.each([
  ["a.yml", "password: §", "correct horse battery staple"],
  ["a.yml", "password: §", "my-super-secret-password"],
  ["a.yml", "password: §", "48151623"],
  ["a.yml", "password: §", "Winter.Is.Coming"],
  ["a.yml", 'password: "§"', "Hunter 2 is Great!"],
  ["a.yml", "password: '§'", `it''s${GENERATED}`],
  ["a.properties", "db.password=§", "two words9 more"],
  ["config/database.php", "'password' => '§',", "hunter"],
  ["main.tf", 'password = "§"', "super-secret-password"],
  ["a.txt", "https://§@host.test/a.git", GENERATED + GENERATED],
  ["a.yml", "password: §", `Ab(${GENERATED};`],
  ["a.yml", "password: §", `$${GENERATED}`],
  ["a.yml", "password: §", "Grüße2024"],
  ["a.json", '{"password": "§"}', `a\\"${GENERATED}`],
  ["a.txt", "postgres://app:§@db/shop", `a/${GENERATED}+`],
  ["a.yml", "password: '§'", "p@ss w0rd!"],
  ["a.yml", 'password: "§"', "Winter#Sun"],
  [
    ".bundle/config",
    'BUNDLE_PATH: "vendor/bundle"\nBUNDLE_GEM__TEST: "minitest"\nBUNDLE_GEMS__A__TEST: "§"',
    `bob:${GENERATED}`,
  ],
  [
    "a.yml",
    "OPENAI_KEY: §\njwt:\n  key: §\ncache_key: 9f8c1b2a7d3e4f5061728394a5b6c7d8",
    GENERATED.repeat(2),
  ],
  ["a.py", 'SEARCH_ADMIN_KEY = "§"\nrow = {"key": "9f8c1b2a7d3e4f5061728394a5b6c7d8"}', GENERATED.repeat(2)],
  ["a.json", '{"auths": {"a.test": {"auth": "§"}}}', btoa(`bob:${GENERATED}`)],
  ["a.yml", "url: https://a.test/c?sv=1&sig=§&se=2", GENERATED.repeat(3)],
  ["a.yml", "hook: https://discord.com/api/webhooks/123456789012345678/§", GENERATED.repeat(4)],
  ["a.py", 'Bot("123456789:§")', `AA${GENERATED.repeat(2)}x`],
  ["a.txt", "§", `AGE-SECRET-KEY-1${"Q7".repeat(29)}`],
  ["wp-config.php", "define( 'NONCE_SALT', '§' );", `x|9 a+K;<$${GENERATED.repeat(2)}`],
  [
    "a.yml",
    "kind: ConfigMap\ndata:\n  mode: production\n---\ndata:\n  DB_URL: §\nkind: Secret\ntype: Opaque",
    btoa(GENERATED),
  ],
  ...["", "EC ", "RSA ", "OPENSSH ", "ENCRYPTED "].map((type) => [
    "a.yml",
    "client-key-data: §",
    btoa(`-----BEGIN ${type}PRIVATE KEY-----\n${GENERATED}`),
  ]),
  [undefined, "config/a.yml:3:  password: §", GENERATED],
  [undefined, "-  password: §", GENERATED],
])("%s: %j with %j", async (path, text, secret) => {
  expect(
    await masked(
      text.replace("§", () => secret),
      path,
    ),
  ).toBe(text);
});

test.each([
  ["a.py", 'password = input()\npassword = getpass("Password: ")\nf(password=password2, token=tok3n)'],
  ["a.py", 'url = f"postgres://{user}:{password}@{host}"\nPASSWORD_FIELD = "pw_field1"\nif password == "":'],
  [
    "a.ts",
    "interface A { password: string; secret?: Uint8Array; token: Token }\nconst password = form.password2;",
  ],
  ["a.ts", 'const a = { password: "Password", newPassword: "New password", resetPassword: "/reset" };'],
  [
    "a.ts",
    'log("password: " + typed + "!"); q = "&password=" + typed + "&a=1"; x = ok ? "password" : "text1";',
  ],
  ["a.ts", 'const PASSWORD = "user_password", token = "punctuation.definition", bypass = "always1";'],
  ["a.php", "['password' => 'required|min:8', 'password' => 'hashed', 'secret' => env('AWS_SECRET')]"],
  ["a.go", 'type A struct {\n\tPassword string `json:"password"`\n}\npassword := r.FormValue("password")'],
  ["locales/de.json", '{"password": "Kennwort", "new_password": "Neues Kennwort", "secret": "秘密の言葉"}'],
  ["fr.yml", "password: mot de passe"],
  [
    "a.yml",
    "password: ${DB_PASSWORD}\na_password: $DB_PASSWORD\nb_password: '{{ vault }}'\nc_password: *shared",
  ],
  [
    "a.yml",
    "password: <%= ENV['A'] %>\ntoken: ${{ secrets.A1 }}\nid-token: write\npassword:\n  type: string",
  ],
  ["a.yml", "password: changeme\nsecret: <your secret>\napi_key: your-api-key-here\npassword: '********'"],
  ["a.yml", "PASSWORD_FILE: /run/secrets/db\nsecret: /run/secrets/db\nexistingSecret: null\nmin_password: 8"],
  ["a.sh", 'PASSWORD="$1"\nPASSWORD=$(cat a)\nmysql -p"$PASSWORD"\ncd $PWD\necho "Password: "'],
  ["a.md", "postgres://user:password@host/db, http://localhost:3000/@me and ssh://git@host:22/a"],
  ["package.json", '{"dependencies": {"generate-password": "^1.7.1", "jsonwebtoken": "9.0.2"}}'],
  [
    undefined,
    "password = input()\n  password: string;\n  password: user.password,\nPASS: 12 tests\nPWD=/home/a",
  ],
])("%s: %j stays as it is", async (path, text) => {
  expect((await redact(text, path)).text).toBe(text);
});

test("redacting twice changes nothing more", async () => {
  const { text } = await redact(PASSWORDS.map(([, text]) => text.replaceAll("§", GENERATED)).join("\n"));
  expect(await redact(text)).toEqual({ text, found: [] });
});

// Matching that is not linear would not finish.
test.each(["password=", 'password="${', "<password>", "://a:", "eyJ", "curl -u ", "password: |\n  "])(
  "a megabyte of %j is scanned",
  async (piece) => {
    const { text } = await redact(`${piece.repeat(1e6 / piece.length)}\n\npassword: ${GENERATED}`, "a.yml");
    expect(text).not.toContain(GENERATED);
  },
);
