// Both soak tests, or one of them: npm run soak -- [seed] [children|kills]
const part = process.argv[3];
if (part !== "kills") await import("./soak-children.ts");
if (part !== "children") await import("./soak-kills.ts");
